"""The stages of the control loop, without ROS. The nodes and `Agent` share them."""
