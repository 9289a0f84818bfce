// The texts that export/assets.h declares. The assembler finds the files by its include path.
.macro asset name, file
    .globl \name
    .type \name, %object
\name:
    .incbin "\file"
    .byte 0
    .size \name, . - \name
.endm

.section .rodata
asset asset_flame_script, "flame.js"
asset asset_page_markup, "page.html"
asset asset_page_style, "page.css"
asset asset_elements_script, "elements.js"
asset asset_profile_script, "profile.js"
asset asset_timeline_script, "timeline.js"
asset asset_chart_library, "chart.min.js"

.section .note.GNU-stack, "", %progbits
