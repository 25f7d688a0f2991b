# The only build description: colcon runs it directly, and pip through setup.py.
cmake_minimum_required(VERSION 3.20)
project(simgap_ros)

set(SIMGAP_PYTHON "" CACHE STRING "The interpreter of the executables. Default: the build's own.")

set(nodes calibrator force_sensor monitor player recorder simulator visualizer web)
set(message_packages builtin_interfaces diagnostic_msgs geometry_msgs std_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
foreach(package IN LISTS message_packages)
  find_package(${package} REQUIRED)
endforeach()

# The ROS wheels export include folders of the machine that built them, which CMake rejects.
function(drop_missing_includes target)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  set(kept "")
  foreach(folder IN LISTS folders)
    if(EXISTS "${folder}")
      list(APPEND kept "${folder}")
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${kept}")
endfunction()

function(install_executable name module)
  # --symlink-install links to this file, so it must be executable before it is installed.
  configure_file(
    resource/executable.py.in executables/${name} @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE
  )
  foreach(destination IN LISTS ARGN)
    install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/executables/${name} DESTINATION ${destination})
  endforeach()
endfunction()

file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  drop_missing_includes(${target})
endforeach()

# rosidl has already called ament_python_install_package for this name (ros2/rosidl_python#141).
# This plain install comes after it, so that our __init__.py replaces the generated one.
install(
  DIRECTORY ${PROJECT_NAME}/
  DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE
  PATTERN *.pyc EXCLUDE
)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE NOTICE DESTINATION share/${PROJECT_NAME})

if(NOT SIMGAP_PYTHON)
  set(SIMGAP_PYTHON ${Python3_EXECUTABLE})
endif()
foreach(node IN LISTS nodes)
  install_executable(${node} ${PROJECT_NAME}.nodes.${node} lib/${PROJECT_NAME})
endforeach()
install_executable(simgap ${PROJECT_NAME} lib/${PROJECT_NAME} bin)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
