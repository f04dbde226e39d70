-- Lists the lines of lua/dgl/ that hook.c did not mark, and the share that it did: report.lua FOLDER_OF_MARKS
local dir = require "pl.dir"
local utils = require "pl.utils"

local function lines_with_code(path)
  local listing, lines, last = assert(io.popen(utils.quote_arg { "luac5.4", "-l", "-p", path })), {}, nil
  for text in listing:lines() do
    local line, instruction = text:match "^\t%d+\t%[(%d+)%]\t(%u+)"
    -- Each function gets a last RETURN, whether or not anything can reach it.
    local unreachable = instruction == "RETURN" and (last == "RETURN" or last == "TAILCALL")
    if line and not unreachable and instruction ~= "VARARGPREP" then lines[tonumber(line)] = true end
    last = instruction
  end
  assert(listing:close())
  return lines
end

local paths, total, covered = dir.getallfiles("lua/dgl", "*.lua"), 0, 0
table.sort(paths)
for _, path in ipairs(paths) do
  local module = path:match("^lua/(.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
  local marks, missing = utils.readfile(arg[1] .. "/" .. module, true) or "", {}
  for line in pairs(lines_with_code(path)) do
    total = total + 1
    if marks:byte(line + 1) == 1 then
      covered = covered + 1
    else
      missing[#missing + 1] = line
    end
  end
  table.sort(missing)
  if missing[1] then print(("%-40s %s"):format(path, table.concat(missing, ","))) end
end
print(("lua/: %.1f%% (%d of %d lines)"):format(100 * covered / total, covered, total))
os.exit(covered > 0.9 * total)
