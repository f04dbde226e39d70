local dgl = require "dgl"
local expect = require "spec.support.expect"
local json = require "dkjson"

local function new_trainer(rate) return dgl.trainer.sgd(dgl.model(), { learning_rate = rate }) end

local SCORES = { 5, 4, 4, 4.5, 3, 3, 3, 3, 3 }

local CASES = {
  warmup = { { steps = 4 }, { 0.25, 0.5, 0.75, 1, 1, 1 } },
  step = { { every = 2, factor = 0.5, warmup = 2 }, { 0.5, 1, 1, 1, 0.5, 0.5, 0.25 } },
  cosine = { { steps = 5, minimum = 0.2, warmup = 2 }, { 0.5, 1, 1, 0.8, 0.4, 0.2, 0.2 } },
  plateau = { { patience = 1, minimum = 0.2 }, { 1, 1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.2 } },
}

describe("dgl.schedule", function()
  for kind, case in pairs(CASES) do
    local options, rates = table.unpack(case)
    local function score(t) return kind == "plateau" and SCORES[t] or nil end

    it(kind .. " sets the trainer's rate, and resumes from plain data at any step", function()
      for pause = 0, #rates - 1 do
        local trainer = new_trainer(1)
        local schedule = dgl.schedule[kind](trainer, options)
        local seen = { trainer.learning_rate }
        for t = 1, #rates - 1 do
          if t == pause then
            local saved = json.encode(schedule:state())
            trainer = new_trainer(7)
            schedule = dgl.schedule[kind](trainer, options)
            schedule:restore(json.decode(saved))
            assert.equal(seen[t], trainer.learning_rate)
          end
          schedule:step(score(t))
          seen[t + 1] = trainer.learning_rate
        end
        expect.close(rates, seen)
      end
    end)
  end

  it("lets a cosine reach 0", function() assert.equal(0, dgl.schedule.cosine(new_trainer(1), { steps = 1 }):step()) end)

  it("counts only gains beyond the threshold, upwards if asked", function()
    local schedule = dgl.schedule.plateau(new_trainer(1), { mode = "max", threshold = 0.1 })
    assert.same({ 1, 1, 0.5 }, { schedule:step(10), schedule:step(12), schedule:step(13) })
  end)

  it("refuses what makes no sense", function()
    local trainer = new_trainer(1)
    local plateau, warmup = dgl.schedule.plateau(trainer), dgl.schedule.warmup(trainer, { steps = 1 })
    expect.error("must be a trainer", function() dgl.schedule.warmup { steps = 2 } end)
    expect.error("less than steps", function() dgl.schedule.cosine(trainer, { steps = 2, warmup = 2 }) end)
    expect.error("the score must be a finite number", function() plateau:step(0 / 0) end)
    expect.error("takes no score", function() warmup:step(1) end)
    expect.error("the state of a warmup schedule", function() warmup:restore(plateau:state()) end)
  end)
end)
