# Without libexif, photos would be classified lying on their side: so pictures need all three libraries.
pkg_check_modules(PICTURES QUIET IMPORTED_TARGET GLOBAL libjpeg libpng libexif)
if(PICTURES_FOUND)
  target_link_libraries(model PUBLIC PkgConfig::PICTURES)
  target_compile_definitions(model PUBLIC RN_HAVE_PICTURES)
  set(left_out absent.c)
else()
  message(STATUS "libjpeg, libpng or libexif was not found: rn50 will read tensors, but no pictures")
  set(left_out exif.c jpeg.c png.c)
endif()
list(TRANSFORM left_out PREPEND ${CMAKE_CURRENT_LIST_DIR}/pictures/)
set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)

# These loop over whole tensors, as those that ../CMakeLists.txt optimises do.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/safetensors.c ${CMAKE_CURRENT_LIST_DIR}/weights.c
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
