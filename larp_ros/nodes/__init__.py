"""ROS 2 nodes that wrap the classes in `control`. No other package imports rclpy."""
