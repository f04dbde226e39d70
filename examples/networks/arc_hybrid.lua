-- The arc-hybrid transition system, with Goldberg and Nivre's (2013) dynamic oracle. Words wait in a buffer, with the
-- root after them, and pass over a stack. It builds projective trees in which the root has one dependent.
local SHIFT <const>, LEFT <const>, RIGHT <const> = 1, 2, 3
local ROOT <const> = 0

local State = {}
State.__index = State

function State:is_final() return self.front == ROOT and #self.stack == 0 end

---The second word of the stack and its top, either of which may be nil, and the front of the buffer.
function State:focus() return self.stack[#self.stack - 1], self.stack[#self.stack], self.front end

function State:allowed()
  local depth = #self.stack
  if self.front == ROOT then return { depth == 1 and LEFT or RIGHT } end
  return { SHIFT, depth > 0 and LEFT or nil, depth > 1 and RIGHT or nil }
end

---SHIFT moves the front to the stack. LEFT gives the top to the front as a dependent, and RIGHT to the word below it.
function State:make(move)
  local second, _, front = self:focus()
  if move == SHIFT then
    table.insert(self.stack, front)
    self.front = front < self.length and front + 1 or ROOT
  else
    self.heads[table.remove(self.stack)] = move == LEFT and front or second
  end
end

---How many arcs of the gold tree the move puts out of reach.
function State:cost(move, gold)
  local second, top, front = self:focus()
  local lost = 0
  if move == SHIFT then
    for _, i in ipairs(self.stack) do
      if gold[i].head == front or gold[front].head == i and i ~= top then lost = lost + 1 end
    end
    return lost
  end
  local head = gold[top].head
  local within_reach = head == second or head == ROOT or head >= front
  if within_reach and head ~= (move == LEFT and front or second) then lost = 1 end
  for i = front, self.length do
    if gold[i].head == top then lost = lost + 1 end
  end
  return lost
end

---The allowed moves of least cost. `gold` lists words that have a `head`.
function State:best_moves(gold)
  local allowed = self:allowed()
  if #allowed == 1 then return allowed end
  local best, least = {}, math.huge
  for _, move in ipairs(allowed) do
    local cost = self:cost(move, gold)
    if cost < least then
      best, least = {}, cost
    end
    if cost == least then table.insert(best, move) end
  end
  return best
end

local arc_hybrid = {}

---At the end, the state's list `heads` has each word's head, which is 0 for the root's dependent.
function arc_hybrid.start(length) return setmetatable({ length = length, stack = {}, front = 1, heads = {} }, State) end

return arc_hybrid
