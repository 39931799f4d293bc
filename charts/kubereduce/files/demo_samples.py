"""Give the demo MinIO a bucket, with the licence texts of the base image as something to count."""

import signal
from contextlib import suppress
from pathlib import Path

import boto3
from botocore.config import Config

patient = Config(retries={"mode": "standard", "max_attempts": 30})  # MinIO is starting beside us.
s3 = boto3.client("s3", endpoint_url="http://127.0.0.1:9000", region_name="us-east-1", config=patient)
with suppress(s3.exceptions.BucketAlreadyOwnedByYou):
    s3.create_bucket(Bucket="data")
for text in Path("/usr/share/common-licenses").glob("*"):
    if not text.is_symlink():
        s3.put_object(Bucket="data", Key=f"books/{text.name}.txt", Body=text.read_bytes())
Path("/tmp/samples-ready").touch()
signal.pause()
