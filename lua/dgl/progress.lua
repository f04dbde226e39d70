---A progress bar with speed and time left. Away from a terminal it writes plain lines, seldom, to suit a log.
local check_self = require "dgl.check_self"
local core = require "dgl.core"
local options = require "dgl.nn.options"
local internal = core.internal

local BAR_CELLS = 20
local SECONDS_BETWEEN_FRAMES, SECONDS_BETWEEN_LINES = 0.1, 10
-- Wrapping is off while the bar is drawn: in a narrow window, each frame would otherwise take a new line.
local FRAME = "\r\27[?7l%s\27[K\27[?7h"

---@class dgl.Progress
---@field package total number
---@field package done number
---@field package done_before number the part that says nothing about the speed
---@field package label? string
---@field package unit string
---@field package note? string
---@field package file file*
---@field package on_terminal boolean
---@field package started_at number
---@field package shown_at number
---@field package finished boolean
local Progress = {}
Progress.__index = Progress
Progress.__name = "dgl.progress"

local function is_count(value) return math.type(value) and value >= 0 and value < math.huge end

local NOTE = options.kind("a string or a number", function(x) return type(x) == "string" or type(x) == "number" end)()

---@param seconds number
local function duration(seconds)
  local minutes, rest = (seconds + 0.5) // 60, (seconds + 0.5) // 1 % 60
  if minutes < 60 then return ("%.0f:%02.0f"):format(minutes, rest) end
  return ("%.0f:%02.0f:%02.0f"):format(minutes // 60, minutes % 60, rest)
end

---@param self dgl.Progress
---@param now number
local function show(self, now)
  if internal.ranks.is_silent() then return end
  local elapsed = now - self.started_at
  local share = self.done < self.total and self.done / self.total or 1
  local parts = { self.label }
  if self.on_terminal then
    local filled = math.floor(share * BAR_CELLS)
    parts[#parts + 1] = "[" .. ("="):rep(filled) .. (" "):rep(BAR_CELLS - filled) .. "]"
  end
  parts[#parts + 1] = ("%3d%%"):format(math.floor(share * 100))
  if self.done > self.done_before and elapsed > 0 then
    local speed = (self.done - self.done_before) / elapsed
    parts[#parts + 1] = (speed < 100 and "%.3g %s/s" or "%.0f %s/s"):format(speed, self.unit)
    local left = math.max(self.total - self.done, 0) / speed
    parts[#parts + 1] = self.finished and "in " .. duration(elapsed) or duration(left) .. " left"
  end
  parts[#parts + 1] = self.note

  local line = table.concat(parts, "  ")
  self.file:write(self.on_terminal and FRAME:format(line) or line)
  if self.finished or not self.on_terminal then self.file:write "\n" end
  self.file:flush()
  self.shown_at = now
end

---@param count? number the work done since the last call; 1 by default
---@param note? string shown after the figures until it is replaced, such as the loss so far
function Progress:advance(count, note)
  check_self("progress:advance", self, Progress)
  count = count or 1
  if not is_count(count) then internal.raise("progress:advance: expected a count, got " .. tostring(count)) end
  options.check("progress:advance", "the note", NOTE, note or nil)
  if self.finished then internal.raise "progress:advance: the bar has finished" end
  self.done, self.note = self.done + count, note or self.note
  local now = core.clock()
  local pause = self.on_terminal and SECONDS_BETWEEN_FRAMES or SECONDS_BETWEEN_LINES
  if now - self.shown_at >= pause then show(self, now) end
end

---Shows the final figures and ends the line. A bar in a `<close>` variable does this itself.
function Progress:finish()
  check_self("progress:finish", self, Progress)
  if self.finished then return end
  self.finished = true
  show(self, core.clock())
end
Progress.__close = Progress.finish

---@alias dgl.ProgressOptions { label?: string, unit?: string, file?: file*, done?: number }

---@param total number how much work there is
---@param given? dgl.ProgressOptions by default "items", on standard error
---@return dgl.Progress
return function(total, given)
  if not is_count(total) then internal.raise("progress: the total must be a count, got " .. tostring(total)) end
  local o = options.fill("progress", given, {
    label = options.string(),
    unit = options.string "items",
    file = options.output(io.stderr),
    done = options.kind("a count", is_count)(0),
  })
  local now = core.clock()
  return setmetatable({
    total = total,
    done = o.done,
    done_before = o.done,
    label = o.label,
    unit = o.unit,
    file = o.file,
    on_terminal = internal.is_terminal(o.file),
    started_at = now,
    shown_at = now,
    finished = false,
  }, Progress)
end
