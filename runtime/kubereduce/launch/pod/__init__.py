"""The cluster's launcher: what runs in a job's pods. It knows the operator only through `protocol.control`."""
