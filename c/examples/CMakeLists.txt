cmake_minimum_required(VERSION 3.16)
project(fftsmith_examples LANGUAGES CXX Fortran)
find_package(fftsmith REQUIRED)

add_executable(pulses pulses.cpp)
target_compile_features(pulses PRIVATE cxx_std_17)
target_link_libraries(pulses PRIVATE fftsmith::fftsmith)

add_executable(poisson poisson.f90)
target_link_libraries(poisson PRIVATE fftsmith::fortran)
