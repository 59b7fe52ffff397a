// The settings of stream rules and their sinks that most users need. Any other that a rule has is kept as it is.
import {flag, integer, object, text} from "../ui/form.js";

const DURATION = {format: "time-span"};

export const RULE_OPTIONS = object({
    isEventTime: flag("Windows go by each stream's TIMESTAMP column, not by arrival.", {
        title: "Use event time",
    }),
    lateTolerance: text("How far behind the newest row another may be.", {...DURATION, default: "0s"}),
    cron: text("When it runs, as minute, hour, day, month and weekday.", {example: "0 8 * * 1-5"}),
    duration: text("How long it runs each time.", {...DURATION, example: "1h"}),
    sendError: flag('A failure is also sent, as {"error": text}.', {title: "Send errors to the sinks"}),
    sendMetaToSink: flag("Rows get __meta, with the topic and the QoS.", {
        title: "Send metadata to the sinks",
    }),
    sendNilField: flag("A missing value is written as null.", {title: "Send missing values"}),
    debug: flag("Logs each row that it reads and makes."),
    qos: integer("State always outlasts a crash. With 1 or 2 it also outlasts Restart.", {
        enum: [0, 1, 2],
        default: 0,
    }),
    restartStrategy: object({
        attempts: integer("For a file that cannot be read.", {default: 0}),
        delay: text(undefined, {...DURATION, default: "5s"}),
        maxDelay: text(undefined, {...DURATION, default: "30s"}),
        multiplier: {type: "number", default: 1},
        jitterFactor: {type: "number", default: 0.1},
    }),
});

const TEXTS = {type: "array", items: text()};
const PAIRS = {type: "object", additionalProperties: text()};

const SHAPE = {
    sendSingle: flag("Otherwise a message holds an array of rows.", {
        title: "One message for each row",
        default: true,
    }),
    dataTemplate: text("A Go template for the payload.", {example: '{"device": "{{.device}}"}'}),
    omitIfEmpty: flag("Skips a result without rows."),
    fields: {...TEXTS, description: "Only these columns."},
    format: text(undefined, {enum: ["json", "delimited", "binary", "protobuf", "custom"], default: "json"}),
    schemaId: text("For protobuf and custom formats."),
    batchSize: integer("Gathers this many rows."),
    lingerInterval: integer("Gathers rows for this many ms."),
    compression: text(undefined, {enum: ["gzip", "zlib", "flate", "zstd"]}),
};

const TLS = {
    rootCaPath: text("A PEM file."),
    certificationPath: text("A PEM file.", {title: "Certificate path"}),
    privateKeyPath: text("A PEM file."),
    insecureSkipVerify: flag("Accepts any certificate."),
};

/**
 * By type.
 * @type {Record<string, {about: string, schema: Json, start?: Json}>}
 */
export const SINKS = {
    mqtt: {
        about: "Publishes to this broker, or to another.",
        schema: object(
            {
                topic: text("It may hold a template.", {example: "alerts/{{.device}}"}),
                qos: integer(undefined, {enum: [0, 1, 2], default: 0}),
                retained: flag(),
                server: text("Weir itself, if it is empty.", {example: "tcp://host:1883"}),
                ...SHAPE,
                clientId: text(),
                username: text(),
                password: text(undefined, {format: "password"}),
                protocolVersion: text(undefined, {enum: ["3.1", "3.1.1", "5"], default: "3.1.1"}),
                ...TLS,
            },
            "topic",
        ),
    },
    rest: {
        about: "Sends an HTTP request.",
        start: {method: "post"},
        schema: object(
            {
                url: text("Its path and query may hold templates."),
                method: text(undefined, {enum: ["get", "post", "put", "patch", "delete"], default: "get"}),
                headers: PAIRS,
                bodyType: text(undefined, {
                    enum: ["json", "text", "html", "xml", "javascript", "binary", "form", "none"],
                }),
                ...SHAPE,
                timeout: integer("In ms.", {default: 5000}),
                ...TLS,
            },
            "url",
        ),
    },
    memory: {
        about: "Hands rows to other rules, through a stream or a table in memory.",
        schema: object(
            {
                topic: text(),
                rowkindField: text("The column that says insert, update, upsert or delete."),
                keyField: text("The column that names a lookup table's row."),
            },
            "topic",
        ),
    },
    log: {about: "Writes each row to the log.", schema: object(SHAPE)},
    nop: {about: "Only counts the rows.", schema: object({log: flag("Logs them too.")})},
};
