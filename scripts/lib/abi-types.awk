# From `readelf --debug-dump=info`, prints a line for each of Ferry's types, fields and enumerators.

/^ <[0-9]+><[0-9a-f]+>: .*DW_TAG_/ {
  split($1, part, /[<>]+/)
  entry = part[3]
  latest[part[2]] = entry
  parent = latest[part[2] - 1]
  child[parent, ++children[parent]] = entry
  tag[entry] = substr($NF, 9, length($NF) - 9)
}
/DW_AT_name/ { name[entry] = $0; sub(/.*: /, "", name[entry]) }
/DW_AT_type/ { type[entry] = substr($NF, 4, length($NF) - 4) }
/DW_AT_(byte_size|data_member_location|const_value|upper_bound)/ { number[entry] = $NF }

function spell(node,    i, text) {
  if (node == "") return "void"
  if (tag[node] == "structure_type") return "struct " name[node]
  if (name[node] != "") return name[node]
  if (tag[node] == "pointer_type") return spell(type[node]) "*"
  if (tag[node] == "const_type") return spell(type[node]) " const"
  if (tag[node] == "array_type") return spell(type[node]) "[" (number[child[node, 1]] + 1) "]"
  if (tag[node] != "subroutine_type") return tag[node]
  for (i = 1; i <= children[node]; ++i) text = text (i > 1 ? ", " : "") spell(type[child[node, i]])
  return spell(type[node]) "(" text ")"
}

function has_fields(node) { return tag[node] ~ /^(structure|union)_type$/ && children[node] > 0 }

function print_fields(label, node,    i, field) {
  print "struct", label, number[node], "bytes" (name[child[node, 1]] == "size" ? ", growable" : "")
  for (i = 1; i <= children[node]; ++i) {
    field = child[node, i]
    print "field", label "." name[field], "at", (number[field] + 0) ":", spell(type[field])
  }
}

END {
  for (entry in tag) {
    if (!(entry in name) || name[entry] !~ /^(ferry|FERRY)_/) continue
    if (tag[entry] == "enumerator") print "constant", name[entry], number[entry]
    else if (has_fields(entry)) print_fields(name[entry], entry)
    else if (tag[entry] != "typedef") continue
    else if (has_fields(type[entry])) print_fields(name[entry], type[entry])
    else print "type", name[entry] ":", spell(type[entry])
  }
}
