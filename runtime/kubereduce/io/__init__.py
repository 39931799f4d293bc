"""Bytes in and out: stores, formats, the commit, and the removal of what dead runs leave."""
