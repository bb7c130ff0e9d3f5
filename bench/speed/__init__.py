"""`make bench`: the speed of each user-facing code path, against a reference implementation."""
