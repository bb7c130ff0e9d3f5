"""A mock of a user's rig. It does not import larp_ros, which reaches it only through topics."""
