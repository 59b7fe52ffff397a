// Examples for the rule editor. Those for streams read one called STREAM_NAME.

const READING = {device: "boiler", temp: 92.4, rpm: 1480};

/** @type {{label: string, about: string, dialect: string, sql: string, sample?: Json}[]} */
export const EXAMPLES = [
    {
        label: "Filter",
        about: "Keep some keys of the readings above a limit.",
        dialect: "payload",
        sql: 'SELECT device, temp\nFROM "sensors/+"\nWHERE temp > 80',
        sample: READING,
    },
    {
        label: "Reshape",
        about: "Compute new values, and add the topic and the sender.",
        dialect: "payload",
        sql: 'SELECT clientid, topic,\n  round(temp * 9 / 5 + 32, 1) AS fahrenheit,\n  upper(device) AS device\nFROM "sensors/#"',
        sample: READING,
    },
    {
        label: "Classify",
        about: "Name a level with CASE.",
        dialect: "payload",
        sql: "SELECT device,\n  CASE WHEN temp > 90 THEN 'critical'\n       WHEN temp > 80 THEN 'high'\n       ELSE 'ok' END AS level\nFROM \"sensors/+\"",
        sample: READING,
    },
    {
        label: "Split an array",
        about: "Make a row of each item.",
        dialect: "payload",
        sql: 'FOREACH readings AS r\nDO device, r.name AS name, r.value AS value\nFROM "gateways/+"',
        sample: {
            device: "gw-1",
            readings: [
                {name: "temp", value: 21.5},
                {name: "humidity", value: 40},
            ],
        },
    },
    {
        label: "Average by minute",
        about: "One row for each device and minute.",
        dialect: "payload",
        sql: 'SELECT device, avg(temp) AS temp, count(*) AS readings\nFROM "sensors/+"\nGROUP BY device, TUMBLINGWINDOW(mi, 1)',
        sample: READING,
    },
    {
        label: "Clients that leave",
        about: "Select from the broker's own events.",
        dialect: "emqx",
        sql: 'SELECT clientid, reason\nFROM "$events/client_disconnected"',
    },
    {
        label: "Filter, as in EMQX",
        about: "Bare names are the message's columns.",
        dialect: "emqx",
        sql: 'SELECT payload.temp AS temp, clientid\nFROM "sensors/+"\nWHERE payload.temp > 80',
        sample: READING,
    },
    {
        label: "Filter",
        about: "Keep the rows above a limit.",
        dialect: "stream",
        sql: "SELECT device, temp\nFROM STREAM_NAME\nWHERE temp > 80",
    },
    {
        label: "Average by window",
        about: "One row for each device every five seconds.",
        dialect: "stream",
        sql: "SELECT device, avg(temp) AS temp, count(*) AS readings\nFROM STREAM_NAME\nGROUP BY device, TUMBLINGWINDOW(ss, 5)",
    },
    {
        label: "Sudden jumps",
        about: "Compare each row with the device's last.",
        dialect: "stream",
        sql: "SELECT device, temp\nFROM STREAM_NAME\nWHERE temp - lag(temp) OVER (PARTITION BY device) > 10",
    },
    {
        label: "Only changes",
        about: "Pass a row on when its value differs from the last.",
        dialect: "stream",
        sql: "SELECT device, temp\nFROM STREAM_NAME\nWHERE had_changed(true, temp)",
    },
];

export const SAMPLE_ROWS = [
    {device: "boiler", temp: 71.5},
    {device: "boiler", temp: 92.4},
];
