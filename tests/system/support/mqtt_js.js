// Sends itself a small and a large message through MQTT.js. Arguments: a URL, an MQTT version, a CA file.
const [url, version, ca] = process.argv.slice(2);
const client = require("mqtt").connect(url, {
  protocolVersion: Number(version),
  protocolId: version === "3" ? "MQIsdp" : "MQTT",
  ca: require("fs").readFileSync(ca),
  reconnectPeriod: 0,
});
const large = Buffer.alloc(200000, "0123456");

client.on("connect", () => client.subscribe("js/#", {qos: 2}, () => {
  client.publish("js/small", "hello", {qos: 2}, () => client.publish("js/large", large, {qos: 1}));
}));
client.on("message", (topic, payload) => {
  console.log(topic, payload.equals(large) ? "intact" : payload.toString());
  if (topic === "js/large") client.end();
});
