---@meta

---Forked workers, and the memory that they share with the parent. Closing it in the parent stops them.
---@class dgl.Crew
local Crew = {}

---Shares the trainer, and calls `body` in each of `count` new processes, which end when it returns.
---@param trainer dgl.Trainer
---@param count integer
---@param body fun(crew: dgl.Crew, number: integer)
function Crew:start(trainer, count, body) end

---@param message string not empty
---@param worker? integer for the parent
function Crew:send(message, worker) end

---A worker waits for a message. The parent soon gives up, and raises an error if a worker has ended.
---@return string? message
---@return integer worker that sent it
function Crew:receive() end

---In the parent, before the workers begin on some data.
function Crew:hand_over() end

---In the parent, once they have all finished.
function Crew:take_back() end

---In a worker: catches up with the others, and takes the next number, counted from 1 since the hand-over.
---@return integer
function Crew:next() end

---In a worker, in place of `trainer:update()`.
function Crew:update() end

---In a worker, in place of that after a dev datum.
function Crew:forget_gradients() end

---@class dgl.core.Internal
---@field ranks dgl.core.Ranks
local internal = {}

---@return dgl.Crew
function internal.new_crew() end

---How many calls of `backward` have succeeded.
---@return integer
function internal.backward_passes() end

---Takes a key from the engine's random stream.
---@return integer
function internal.random_key() end

---Moves the engine's random stream to a place in it.
---@param place integer
function internal.jump_random(place) end

---Those that take `what`, for messages, first join the other ranks.
---@class dgl.core.Ranks
---@field shards table<table, true> the lists that `distributed.shard` has made
local ranks = {}

---@param what string
---@return integer rank
---@return integer size
---@return integer local_rank
function ranks.seat(what) end

---@param what string
---@param bytes string
---@return string[] all of each rank that is still running; "" from one that waits
function ranks.gather(what, bytes) end

---@param what string
function ranks.wait(what) end

---@return integer
function ranks.bytes_summed() end

---Whether this process has joined others, and leaves files and progress to the first.
---@return boolean
function ranks.is_silent() end
