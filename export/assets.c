#include "export/assets.h"

const char asset_flame_script[] = {
#embed "web/flame.js" suffix(, 0)
};

const char asset_page_markup[] = {
#embed "web/page.html" suffix(, 0)
};

const char asset_page_style[] = {
#embed "web/page.css" suffix(, 0)
};

const char asset_elements_script[] = {
#embed "web/elements.js" suffix(, 0)
};

const char asset_profile_script[] = {
#embed "web/profile.js" suffix(, 0)
};

const char asset_timeline_script[] = {
#embed "web/timeline.js" suffix(, 0)
};

const char asset_chart_library[] = {
#embed "chart.min.js" suffix(, 0)
};
