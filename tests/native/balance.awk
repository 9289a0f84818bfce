# In a profile with plain names, what the calls to a function cost is what the function and its own
# calls cost. Prints the functions for which that is not so. One that nothing calls is an exception,
# as is clone(), where threads start.
function value(line) { return substr(line, index(line, "=") + 1) }
/^ob=/ { here = value($0) }
/^fn=/ { caller = here " " value($0) }
/^cob=/ { there = value($0) }
/^cfn=/ { callee = (there == "" ? here : there) " " value($0) }
/^calls=/ { in_call = 1 }
/^[0-9]/ {
    spent[caller] += $2
    if (in_call) received[callee] += $2
    in_call = 0
    there = ""
}
END {
    for (name in received) {
        if (received[name] != spent[name] && name !~ /clone$/) {
            printf "%s: %.0f received, %.0f spent\n", name, received[name], spent[name]
        }
    }
}
