<?xml version="1.0" encoding="UTF-8"?>
<!-- For larp_ros's camera subscribers. Shared memory drops large best-effort frames in the driver's
     small segment, which a subscriber cannot enlarge. Over UDP the subscriber sets the buffer size. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_buffer_udp</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="frame_reader" is_default_profile="true">
    <rtps>
      <!-- As in prompt_discovery.xml: a process loads only one of these files. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>400000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
      <userTransports>
        <transport_id>large_buffer_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- A LOCALHOST discovery range adds shared memory again. This keeps data off it. -->
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
