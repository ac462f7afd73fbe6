"""Checks the feed's output on stdin with others' code. Usage: check.py ocsf|otlp|sql"""

import json
import sys
from functools import cache

# These are imported by name, because most of them come without type hints.
from importlib import import_module
from typing import Any

OCSF = "1.8.0"


@cache
def ocsf_class(uid: int, profiles: tuple[str, ...]) -> tuple[Any, Any]:
    """A validator for a class, and the definitions of its attributes."""
    package = import_module("ocsf_json_schema")
    definitions = package.get_ocsf_schema(version=OCSF)
    schemas = package.OcsfJsonSchemaEmbedded(definitions)
    name = schemas.lookup_class_name_from_uid(class_uid=uid)
    schema = schemas.get_class_schema(class_name=name, profiles=list(profiles))
    validator = import_module("jsonschema").Draft202012Validator(schema)
    return validator, definitions["classes"][name]["attributes"]


def ocsf() -> int:
    events = [json.loads(line) for line in sys.stdin]
    for event in events:
        metadata = event["metadata"]
        assert metadata["version"] == OCSF
        validator, attributes = ocsf_class(
            event["class_uid"], tuple(metadata["profiles"])
        )
        validator.validate(event)
        # The JSON schema knows neither this sum nor the captions.
        assert event["type_uid"] == event["class_uid"] * 100 + event["activity_id"]
        for name, attribute in attributes.items():
            caption = event.get(attribute.get("sibling"))
            if caption is not None and event[name] != 99:
                assert caption == attribute["enum"][str(event[name])]["caption"], event
    return len(events)


def otlp() -> int:
    service = import_module("opentelemetry.proto.collector.logs.v1.logs_service_pb2")
    json_format = import_module("google.protobuf.json_format")
    records = 0
    for line in sys.stdin:
        request = json_format.Parse(line, service.ExportLogsServiceRequest())
        # The parser forgives spellings that OTLP forbids, but never writes them.
        written = json_format.MessageToDict(request, use_integers_for_enums=True)
        for record in request.resource_logs[0].scope_logs[0].log_records:
            keys = [attribute.key for attribute in record.attributes]
            assert len(keys) == len(set(keys)), keys
            records += 1
        assert written == json.loads(line.replace('{"values":[]}', "{}")), line
    return records


def sql() -> list[Any]:
    database = import_module("duckdb").connect()
    return [database.execute(query).fetchall() for query in json.load(sys.stdin)]


if __name__ == "__main__":
    print(json.dumps({"ocsf": ocsf, "otlp": otlp, "sql": sql}[sys.argv[1]]()))
