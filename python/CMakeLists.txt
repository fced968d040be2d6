# relspeed puts this folder on the PYTHONPATH of its runners, so that they need not install the package. The metadata
# beside the package is how pytest finds the plug-in there.
set(folder ${PROJECT_BINARY_DIR}/${RELSPEED_DATA_DIR}/python)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} relspeed/*.py relspeed/py.typed)
foreach(file ${files})
  configure_file(${file} ${folder}/${file} COPYONLY)
endforeach()
set(metadata ${folder}/relspeed_runner-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: relspeed-runner\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[pytest11]\nrelspeed = relspeed.pytest_plugin\n")
install(DIRECTORY ${folder} DESTINATION ${RELSPEED_DATA_DIR} COMPONENT relspeed PATTERN __pycache__ EXCLUDE)
