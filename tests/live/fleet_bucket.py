"""Makes the manual's buckets, with the rights that it gives a machine."""

from __future__ import annotations

import json
from pathlib import Path

import boto3  # type: ignore[import-not-found]

DOCS = Path(__file__).resolve().parents[2] / "docs"
S3 = boto3.client("s3")


def create() -> None:
    rights = json.loads((DOCS / "fleet/machine-rights.json").read_text())
    for bucket in ("audit", "audit-bodies"):
        S3.create_bucket(Bucket=bucket)
        # SeaweedFS takes rights as a bucket's policy, and does not know the condition on writes.
        statements = []
        for statement in rights["Statement"]:
            own = [
                resource
                for resource in statement["Resource"]
                if resource.split("/")[0] == f"arn:aws:s3:::{bucket}"
            ]
            if own:
                statements.append(statement | {"Principal": "*", "Resource": own})
                statements[-1].pop("Condition", None)
        policy = json.dumps(rights | {"Statement": statements})
        S3.put_bucket_policy(Bucket=bucket, Policy=policy)


if __name__ == "__main__":
    create()
