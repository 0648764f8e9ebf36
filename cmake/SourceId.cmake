# A script: writes OUTPUT, which defines azl::source_id() as a digest of COMPILER and of the C++
# files under FOLDER.

file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cpp)
set(digests "${COMPILER}")
foreach(file IN LISTS files)
  file(SHA1 ${file} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 id "${digests}")
file(WRITE ${OUTPUT} "namespace azl {\nconst char* source_id() { return \"${id}\"; }\n}\n")
