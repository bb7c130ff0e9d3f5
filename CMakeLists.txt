# colcon runs this directly. pip runs it through setup.py.
cmake_minimum_required(VERSION 3.20)
project(larp_ros)

find_package(ament_cmake REQUIRED)
find_package(action_msgs REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

# The ROS wheels name the Python and NumPy headers of the machine that built them.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
set_target_properties(${imported} PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${Python3_INCLUDE_DIRS};${Python3_NumPy_INCLUDE_DIRS}")

file(GLOB messages RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES sensor_msgs std_msgs)

# rosidl owns the Python package and its __init__.py; our modules join it.
set(package "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
file(GLOB_RECURSE modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/larp_ros" CONFIGURE_DEPENDS larp_ros/*.py)
list(FILTER modules EXCLUDE REGEX "^(__init__.py|msg/|action/)")
foreach(module ${modules})
  get_filename_component(folder "${module}" DIRECTORY)
  install(FILES "larp_ros/${module}" DESTINATION "${package}/${folder}")
endforeach()
install(DIRECTORY config sim larp_ros/assets/models DESTINATION "${package}/assets")
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

foreach(node sim encoder latent dynamics planner gate)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(PROGRAMS scripts/larp DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/larp DESTINATION bin)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
