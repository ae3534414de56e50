"""The builders behind build_zoo.py. Each takes a `Case` and fills its folder."""
