"""Jobs on a cluster, from this machine: `kr.submit` and its handle, over which the commands are a thin layer."""
