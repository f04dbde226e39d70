std = "lua54"
max_code_line_length = false -- StyLua decides where code breaks
include_files = { "lua/**/*.lua", "examples/**/*.lua", "spec/**/*.lua", "packaging/*.lua" }

files["spec"] = { std = "+busted" }
-- Definitions for the language server: functions without bodies.
files["lua/types"] = { unused = false, unused_args = false, max_comment_line_length = false }
