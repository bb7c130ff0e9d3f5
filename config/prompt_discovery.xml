<?xml version="1.0" encoding="UTF-8"?>
<!-- For larp_ros's own processes. A new Fast DDS participant often misses the first reply of
     existing participants, and then waits for their next announcement: by default, up to 3 s. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="prompt_discovery" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>400000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
