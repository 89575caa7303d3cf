# A user's project. FERRY_COMPONENTS lists those that the installation must have.
cmake_minimum_required(VERSION 3.19)
project(consumer C CXX)

find_package(Ferry 99 QUIET)
if(Ferry_FOUND)
  message(FATAL_ERROR "Ferry claims a version that it does not have")
endif()
find_package(Ferry QUIET COMPONENTS absent)
if(Ferry_FOUND)
  message(FATAL_ERROR "Ferry claims a component that it does not have")
endif()
find_package(Ferry 0.1 REQUIRED COMPONENTS ${FERRY_COMPONENTS})

add_executable(in-c in_c.c)
set_target_properties(in-c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(in-c Ferry::ferry)

add_executable(in-cxx in_cxx.cpp)
target_compile_features(in-cxx PRIVATE cxx_std_20)
target_link_libraries(in-cxx Ferry::ferry)

if(TARGET Ferry::fortran)
  enable_language(Fortran)
  add_executable(in-fortran in_fortran.f90)
  target_link_libraries(in-fortran Ferry::fortran)
endif()

if(TARGET Ferry::mpi)
  find_package(MPI REQUIRED COMPONENTS C)
  add_executable(in-mpi in_mpi.c)
  target_link_libraries(in-mpi Ferry::mpi MPI::MPI_C)
endif()
