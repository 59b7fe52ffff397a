// Reads [{secret, body, headers}] and prints, for each, whether the stock library takes its signature.
const {Webhook} = require("standardwebhooks");

const verifies = ({secret, body, headers}) => {
    try {
        new Webhook(secret).verify(body, headers);
        return true;
    } catch {
        return false;
    }
};
console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0)).map(verifies)));
