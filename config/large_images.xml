<?xml version="1.0" encoding="UTF-8"?>
<!-- For a camera driver's process: FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/large_images.xml
     Fast DDS's default shared-memory segment holds 512 KiB, less than one 640x480 frame. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
