// Sends one message with Alibaba's client. Arguments: the name server, the secret key, the topic, the body.
const {Message, Producer} = require("ali-ons");

const [nameSrv, accessKeySecret, topic, body] = process.argv.slice(2);
// Given a name server, it has no use for its HTTP client, which would look one up.
const producer = new Producer({nameSrv, onsAddr: "", httpclient: {}, accessKeyId: "weir", accessKeySecret,
                               producerGroup: "weir", namespace: "hall"});
const message = new Message(topic, "hot", body);
message.keys = ["pump"];
producer.send(message).then(result => {
    console.log(result.sendStatus);
    process.exit(0);
});
