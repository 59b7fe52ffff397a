"""Every type of sink imports from an export, with the properties that eKuiper's forms write."""
import json

from support import HOST, free_port

COMMON = {"bufferLength": 1024, "concurrency": 1, "enableCache": False, "format": "json",
          "runAsync": False, "sendSingle": True, "batchSize": 0, "lingerInterval": 0, "dataTemplate": "",
          "omitIfEmpty": False, "delimiter": ",", "resourceId": ""}
TLS = {"certificationPath": "", "privateKeyPath": "", "rootCaPath": "", "insecureSkipVerify": False}


def sinks(address):
    points = {"addr": f"http://{address}", "measurement": "m", "precision": "ms", "tsFieldName": "",
              "tags": {"device": "{{.device}}"}, "fields": ["temp"], **TLS}
    return {
        "file": {"path": "out.json", "fileType": "json", "hasHeader": False, "rollingCount": 1000000,
                 "rollingInterval": 0, "checkInterval": "5m0s", "rollingNamePattern": "", "compression": ""},
        "image": {"path": "pictures", "imageFormat": "jpeg", "maxAge": 72, "maxCount": 1000},
        "influx": {"database": "d", "username": "u", "password": "secret", **points},
        "influx2": {"org": "o", "bucket": "b", "token": "secret", "useLineProtocol": False, **points},
        "kafka": {"brokers": address, "topic": "t", "saslAuthType": "none", "saslUserName": "",
                  "password": "", "key": "", "maxAttempts": 1, "requiredACKs": 1, **TLS},
        "log": {},
        "memory": {"topic": "t", "rowkindField": "", "keyField": ""},
        "mqtt": {"server": f"tcp://{address}", "topic": "t", "qos": 1, "retained": False,
                 "protocolVersion": "3.1.1", **TLS},
        "neuron": {"url": f"tcp://{address}", "nodeName": "n", "groupName": "g", "tags": ["temp"],
                   "raw": False},
        "nop": {"log": False},
        "rest": {"url": f"http://{address}", "method": "POST", "bodyType": "json", "timeout": 5000,
                 "headers": {}, "debugResp": False, **TLS},
        "sql": {"url": f"postgres://u:secret@{address}/d?sslmode=disable", "table": "t", "fields": ["temp"],
                "tableDataField": "", "rowkindField": "", "keyField": ""},
    }


def test_an_export_with_all_twelve_sinks_imports_and_runs(streams):
    every = sinks(f"{HOST}:{free_port()}")
    rules = {name: json.dumps({"id": name, "sql": "SELECT * FROM s", "triggered": True,
                               "actions": [{name: COMMON | settings}]}) for name, settings in every.items()}
    stream = 'CREATE STREAM s () WITH (DATASOURCE="in", FORMAT="json", TYPE="mqtt")'
    answer = streams.import_rules({"streams": {"s": stream}, "tables": {}, "rules": rules})
    assert "12 rules" in answer
    statuses = {rule["id"]: rule["status"] for rule in streams.api.get("/rules")}
    assert statuses == dict.fromkeys(every, "running")
