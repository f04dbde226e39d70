std = "lua54"
max_line_length = 120
include_files = { "lua", "examples", "spec", ".luacheckrc" }

files["spec"] = { std = "+busted" }
-- Definitions for the language server: functions without bodies.
files["lua/types"] = { unused = false, unused_args = false }
