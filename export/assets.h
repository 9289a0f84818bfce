// The scripts and styles that go into pages and images.
#pragma once

extern const char asset_flame_script[], asset_page_markup[], asset_page_style[],
    asset_elements_script[], asset_profile_script[], asset_timeline_script[], asset_chart_library[];
