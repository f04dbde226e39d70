cmake_minimum_required(VERSION 3.18)
project(predict C)

find_package(dgl 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(predict predict.c)
target_link_libraries(predict PRIVATE dgl::dgl Threads::Threads)
