cmake_minimum_required(VERSION 3.20)
project(words C CXX)
find_package(Threads REQUIRED)
add_executable(words words.cc)
