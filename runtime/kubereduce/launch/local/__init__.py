"""The local launcher: the same coordinator and workers as on a cluster, as processes of this machine."""
