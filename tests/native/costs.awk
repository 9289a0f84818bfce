# Lists a profile that was written with plain names and positions, in a form that diff can compare:
# "self FUNCTION [POSITION] = IR", "calls CALLER > CALLEE = COUNT", "inclusive CALLER > CALLEE = IR"
# and "jump FUNCTION FROM > TO = COUNTS". Only functions of the object that ends in `object` are
# listed, without those that the compiler and the C library add.
function value(line) { return substr(line, index(line, "=") + 1) }
function own(where, name) {
    return substr(where, length(where) - length(object) + 1) == object &&
           name !~ /^(0x|_start$|\(below main\))/
}
/^ob=/ { here = value($0) }
/^fn=/ { caller = value($0); gsub(/@[^']*/, "", caller) }
/^cob=/ { there = value($0) }
/^cfn=/ { callee = value($0) }
/^calls=/ { split(value($0), call, " "); in_call = 1 }
/^(jump|jcnd)=/ { split(value($0), jump, " "); in_jump = 1 }
/^[0-9]/ {
    if (in_call && own(there == "" ? here : there, callee)) {
        edge = (own(here, caller) ? caller : "outside") " > " callee
        sums["calls " edge] += call[1]
        sums["inclusive " edge] += $NF
    } else if (in_jump && own(here, caller) && $1 != jump[2]) { # For Callgrind, `rep` is a jump.
        split(jump[1], counts, "/")
        sums["jump " caller " " $1 " > " jump[2]] += counts[1]
    } else if (!in_call && !in_jump && own(here, caller)) {
        sums["self " caller (positions ? " " $1 : "")] += $NF
    }
    in_call = in_jump = 0
    there = ""
}
END { for (key in sums) if (sums[key]) printf "%s = %.0f\n", key, sums[key] | "sort" }
