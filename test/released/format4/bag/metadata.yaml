rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    larp.mass: '0.8'
  duration:
    nanoseconds: 646704640
  files:
  - duration:
      nanoseconds: 646704640
    message_count: 41
    path: part_0000.mcap
    starting_time:
      nanoseconds_since_epoch: 1799350495769166592
  message_count: 41
  relative_file_paths:
  - part_0000.mcap
  ros_distro: jazzy
  starting_time:
    nanoseconds_since_epoch: 1799350495769166592
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 14
    topic_metadata:
      name: /reward
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: ''
  - message_count: 13
    topic_metadata:
      name: /camera/image_raw
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: ''
  - message_count: 14
    topic_metadata:
      name: /command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64MultiArray
      type_description_hash: ''
  version: 8
