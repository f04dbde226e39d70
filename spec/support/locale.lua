-- Runs Lua code in a new dgl process, under a locale with a decimal comma that is compiled for the purpose.
local DEFINITION = [[
LC_NUMERIC
decimal_point ","
thousands_sep ""
grouping -1
END LC_NUMERIC
]]

local function shell(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read "a"
  pipe:close()
  return output
end

local function write(path, text)
  local file <close> = assert(io.open(path, "w"))
  file:write(text)
end

local function interpreter()
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  return arg[first]
end

---What `code` prints, or nil if this machine cannot compile a locale.
return function(code)
  local folder = shell("mktemp -d"):gsub("\n", "")
  write(folder .. "/definition", DEFINITION)
  write(folder .. "/script.lua", 'assert(os.setlocale("comma", "numeric") and ("%.1f"):format(1) == "1,0")\n' .. code)
  shell(("localedef -c -i '%s/definition' '%s/comma' 2>&1"):format(folder, folder))
  local compiled = os.execute(("test -s '%s/comma/LC_NUMERIC'"):format(folder))
  local output = compiled and shell(("LOCPATH='%s' '%s' '%s/script.lua' 2>&1"):format(folder, interpreter(), folder))
  shell(("rm -r '%s'"):format(folder))
  return output
end
