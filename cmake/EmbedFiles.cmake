# cmake -DFOLDER=... -DOUTPUT=... -P EmbedFiles.cmake
#
# Writes a C file that defines `assets` of src/web/assets.h, with every file of the folder.
file(GLOB names RELATIVE "${FOLDER}" "${FOLDER}/[a-z]*")
set(arrays "")
set(rows "")
foreach(name IN LISTS names)
    string(MAKE_C_IDENTIFIER "${name}" array)
    file(READ "${FOLDER}/${name}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
    string(APPEND rows "    {\"${name}\", ${array}, sizeof ${array}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"web/assets.h\"\n${arrays}const struct asset assets[] = {\n${rows}    {0},\n};\n")
