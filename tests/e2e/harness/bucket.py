"""A test's own bucket, read with boto3 alone so that it is a witness independent of the code under test."""

import json
from contextlib import suppress

import boto3
from botocore.config import Config

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "minioadmin", "AWS_SECRET_ACCESS_KEY": "minioadmin"}
SECRET_NAME = "s3"  # Holds them in each test's namespace.


def s3_client(endpoint):
    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        region_name="us-east-1",
        config=Config(request_checksum_calculation="when_required", s3={"addressing_style": "path"}),
        **{name.lower(): value for name, value in CREDENTIALS.items()},
    )


class Bucket:
    def __init__(self, client, name):
        self.client, self.name = client, name
        with suppress(client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket=name)

    def url(self, key=""):
        return f"s3://{self.name}/{key}"

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def lines(self, folder):
        """The lines of every part in an output folder, in order. Strays count, so that a test notices them."""
        parts = self.keys(folder.rstrip("/") + "/part-")
        return [line.decode() for part in parts for line in self.get(part).splitlines()]

    def pairs(self, folder):
        return [(row["key"], row["value"]) for row in map(json.loads, self.lines(folder))]

    def make_public(self, prefix):
        statement = {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": ["s3:GetObject", "s3:PutObject"],
            "Resource": [f"arn:aws:s3:::{self.name}/{prefix}*"],
        }
        policy = {"Version": "2012-10-17", "Statement": [statement]}
        self.client.put_bucket_policy(Bucket=self.name, Policy=json.dumps(policy))

    def empty(self):
        keys = [{"Key": key} for key in self.keys()]
        for start in range(0, len(keys), 1000):
            self.client.delete_objects(Bucket=self.name, Delete={"Objects": keys[start : start + 1000]})
