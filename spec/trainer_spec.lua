local check_reference = require "spec.support.reference"
local dgl = require "dgl"
local expect = require "spec.support.expect"

local P, DISTRIBUTION = { 1.1, -2.2, 3.3 }, { 0.5, 0.1, 0.4 }

-- Takes expressions and their gradients in turn, and makes a loss that gives each that gradient.
local function loss_with(...)
  local given, terms = { ... }, {}
  for i = 1, #given, 2 do
    terms[#terms + 1] = dgl.sum_elems(dgl.cmult(given[i], dgl.input(given[i + 1], given[i]:shape())))
  end
  return dgl.sum(terms)
end

local function update(trainer, ...)
  if ... then loss_with(...):backward() end
  trainer:update()
  dgl.graph()
end

describe("trainers.json", function()
  it("passes", function() check_reference("check_training.lua", "trainers.json") end)
end)

describe("a trainer", function()
  local model, graph
  before_each(function()
    graph = dgl.graph()
    model = dgl.model()
  end)

  local function parameter(values) return model:parameter(dgl.tensor(values):shape(), { init = values }) end

  describe("does what DyNet's tests assert:", function()
    for name, after in pairs {
      sgd = 1.9,
      cyclical_sgd = 2.17,
      momentum = 2.17,
      adagrad = 1.9,
      adadelta = 2.18658,
      rmsprop = 0.85836,
      adam = 2.197,
      amsgrad = 2.197,
      eg = 1,
    } do
      it(name .. " takes the loss to " .. after .. " in the same graph, and restarts", function()
        local trainer = dgl.trainer[name](model)
        local loss = dgl.input { { 1, 1, 1 } } * parameter(name == "eg" and DISTRIBUTION or P)
        assert.near(name == "eg" and 1 or 2.2, loss:scalar(), 1e-6)
        loss:backward()
        trainer:update()
        expect.close({ after }, graph:forward(loss), name == "eg" and 1e-6 or 1e-5)
        trainer:restart(0.1)
        assert.equal(0.1, trainer.learning_rate)
      end)
    end

    it("restart zeroes the velocity", function()
      local p, trainer = parameter(P), dgl.trainer.momentum(model, { learning_rate = 1 })
      update(trainer, p, 1)
      assert.same({ -1, -1, -1 }, trainer:state(p).velocity:flat())
      trainer:restart(0.5)
      assert.same({ 0, 0, 0 }, trainer:state(p).velocity:flat())
      assert.equal(0.5, trainer.learning_rate)
    end)

    it("backward needs no forward", function()
      local p = parameter(P)
      dgl.sum_elems(p):backward()
      assert.same({ 1, 1, 1 }, p:gradient():flat())
    end)

    it("a frozen parameter stays the same bit for bit", function()
      local p, frozen = parameter(P), parameter(P)
      frozen:set_updated(false)
      update(dgl.trainer.sgd(model), p + frozen, 1)
      expect.close({ 1, -2.3, 3.2 }, p:value())
      assert.same(dgl.tensor(P):flat(), frozen:value():flat())
    end)

    it("lookups made after the loss do no harm", function()
      local E = model:lookup(1, 1, { init = 2 })
      model:parameter { 1, 1 }
      local loss, unused = dgl.input(0), {}
      while #unused < 1000 do
        unused[#unused + 1] = E[1]
      end
      loss:backward()
      dgl.trainer.sgd(model):update()
      assert.same({ 2 }, E:value():flat())
    end)
  end)

  describe("is right where DyNet is wrong:", function()
    for name, momentum in pairs { cyclical_sgd = false, eg = 0 } do
      it("the cycle of " .. name .. " neither lags nor flattens, and restarts", function()
        local options = { learning_rate = 0.1, learning_rate_max = 0.5, step_size = 2, momentum = momentum or nil }
        local trainer, rates = dgl.trainer[name](model, options), {}
        for t = 1, 7 do
          if t == 6 then trainer:restart() end
          rates[t] = trainer.learning_rate
          trainer:update()
        end
        expect.close({ 0.1, 0.3, 0.5, 0.3, 0.1, 0.1, 0.3 }, rates, 1e-12)
      end)
    end

    it("restart brings back Adam's bias correction", function()
      local p, trainer = parameter { 1 }, dgl.trainer.adam(model, { learning_rate = 0.1 })
      update(trainer, p, 1)
      trainer:restart()
      update(trainer, p, 1)
      expect.close({ 0.8 }, p:value())
    end)

    it("t counts past 2^24 #slow", function()
      local trainer = dgl.trainer.cyclical_sgd(model, { learning_rate = 0, learning_rate_max = 1, step_size = 1 })
      local step = trainer.update
      trainer.clip = false
      for _ = 1, 2 ^ 24 + 1 do
        step(trainer)
      end
      assert.equal(1, trainer.learning_rate)
    end)

    it("adadelta scales its step by the learning rate", function()
      local p = parameter { 0 }
      update(dgl.trainer.adadelta(model, { learning_rate = 0.5 }), p, 1)
      expect.close({ -0.5 * math.sqrt(1e-6 / (0.05 + 1e-6)) }, p:value(), 1e-8)
    end)

    local tilt = { 0, math.log(3), 0, 0 }

    it("eg divides each column by its own sum", function()
      local p = parameter { { 0.5, 1 }, { 0.5, 4 } }
      update(dgl.trainer.eg(model, { learning_rate = 1 }), p, tilt)
      expect.close({ 0.75, 0.25, 0.2, 0.8 }, p:value())
    end)

    it("dense eg updates a lookup's values", function()
      local E = model:lookup(2, 2, { init = { 0.5, 0.5, 1, 4 } })
      update(dgl.trainer.eg(model, { learning_rate = 1, sparse = false }), E[1], { tilt[1], tilt[2] })
      expect.close({ 0.75, 0.25, 0.2, 0.8 }, E:value())
      assert.same({ 0, 0, 0, 0 }, E:gradient():flat())
    end)

    it("eg ignores weight decay", function()
      model = dgl.model { weight_decay = 0.5 }
      local p = parameter(DISTRIBUTION)
      update(dgl.trainer.eg(model), p, 1)
      expect.close(DISTRIBUTION, p:value())
    end)

    it("a frozen parameter gathers no gradient, and is no part of the norm", function()
      local p, frozen = parameter { 0 }, parameter { 0 }
      frozen:set_updated(false)
      loss_with(p, 3, frozen, 100):backward()
      assert.same({ 0 }, frozen:gradient():flat())
      assert.equal(3, model:gradient_norm())
      dgl.trainer.sgd(model):update()
      expect.close({ -0.3 }, p:value())
    end)

    it("a frozen parameter never decays", function()
      model = dgl.model { weight_decay = 0.5 }
      local p, E, trainer = parameter { 3 }, model:lookup(1, 1, { init = 3 }), dgl.trainer.sgd(model)
      p:set_updated(false)
      E:set_updated(false)
      for _ = 1, 5 do
        update(trainer)
        assert.same({ 3, 3 }, { p:value():get(1), E:value():get(1) })
      end
    end)

    it("a lookup decays for longer than its running scale could last", function()
      model = dgl.model { weight_decay = 0.5 }
      local E, trainer = model:lookup(2, 1, { init = 1e30 }), dgl.trainer.sgd(model, { learning_rate = 1 })
      for _ = 1, 150 do
        update(trainer, E[1], -1)
      end
      expect.close({ 1, 1 }, { E[1]:scalar(), E[2]:scalar() / (1e30 * 2 ^ -150) })
    end)

    it("values that are set after decay come back unscaled", function()
      model = dgl.model { weight_decay = 0.25 }
      local p, E = parameter { 1 }, model:lookup(2, 1, { init = 1 })
      update(dgl.trainer.sgd(model))
      p:set { 0.5 }
      E:set_entry(2, { 0.5 })
      expect.close({ 0.5, 0.5 }, { p:value():get(1), E[2]:scalar() }, 1e-7)
      expect.close({ 0.75, 0.5 }, E:value(), 1e-7)
    end)

    it("an entry that the loss does not depend on is not touched", function()
      local E, trainer = model:lookup(2, 1, { init = 1 }), dgl.trainer.momentum(model, { learning_rate = 0.1 })
      update(trainer, E[1], 1)
      expect.close({ 0.9 }, E[1]:value())
      update(trainer, E[2], 1)
      expect.close({ 0.9, 0.9 }, E:value())
    end)
  end)

  for _, autobatch in ipairs { true, false } do
    describe("avoids the known faults, with autobatch = " .. tostring(autobatch) .. ":", function()
      before_each(function()
        dgl.configure { autobatch = autobatch }
        dgl.graph()
      end)
      after_each(function() dgl.configure { autobatch = true } end)

      it("a later parameter joins with zero state and the trainer's t", function()
        local a, b, trainer = parameter { 1 }, parameter { 1 }, dgl.trainer.adam(model, { learning_rate = 0.1 })
        update(trainer, a, 1, b, 1)
        local c = parameter { 1 }
        assert.same({ 0 }, trainer:state(c).m:flat())
        update(trainer, a, 1, b, 1, c, 1)
        expect.close({ 0.8, 0.8, 0.9256 }, { a:value():get(1), b:value():get(1), c:value():get(1) }, 1e-4)
      end)

      it("an update with nothing to do changes nothing", function()
        local E = model:lookup(10, 4, { init = 0.25 })
        for name, make in pairs(dgl.trainer) do
          for _, trainer in ipairs { make(model), make(dgl.model()) } do
            trainer:update()
            dgl.input(0):backward()
            trainer:update()
          end
          assert.same(dgl.tensor(0.25, 40):flat(), E:value():flat(), name)
        end
      end)

      for sparse, entry in pairs { [true] = 0.9, [false] = 0.81 } do
        it("momentum moves a parameter without a gradient, and an entry to " .. entry, function()
          local a, other, E = parameter { 1 }, parameter { 1 }, model:lookup(1, 1, { init = 1 })
          local trainer = dgl.trainer.momentum(model, { learning_rate = 0.1, sparse = sparse })
          update(trainer, a, 1, E[1], 1)
          expect.close({ 0.9, 0.9 }, { a:value():get(1), E:value():get(1) })
          update(trainer, other, 1)
          expect.close({ 0.81, entry }, { a:value():get(1), E:value():get(1) })
        end)
      end

      it("the learning rate does not drag the clip along", function()
        local p, trainer = parameter { 0, 0 }, dgl.trainer.sgd(model, { clip = 5 })
        update(trainer, p, { 6, 8 })
        expect.close({ -0.3, -0.4 }, p:value())
        trainer.learning_rate = 0.01
        update(trainer, p, { 6, 8 })
        expect.close({ -0.33, -0.44 }, p:value())
        assert.equal(5, trainer.clip)
      end)
    end)
  end

  it("decays after the step, in sub-collections and untouched entries too", function()
    model = dgl.model { weight_decay = 0.25 }
    local p, E = model:sub():parameter(1, { init = 1 }), model:lookup(2, 1, { init = 1 })
    update(dgl.trainer.sgd(model), p, 1, E[1], 1)
    expect.close({ 0.675 }, p:value())
    expect.close({ 0.675, 0.75 }, E:value())
  end)

  it("sees only its own sub-collection", function()
    local left, right = model:sub(), model:sub()
    local a, b = left:parameter(1, { init = 0 }), right:parameter(1, { init = 0 })
    local first, second = dgl.trainer.sgd(left), dgl.trainer.sgd(right, { clip = false })
    loss_with(a, 1, b, 100):backward()
    first:update()
    assert.same({ 100 }, b:gradient():flat())
    second:update()
    expect.close({ -0.1, -10 }, { a:value():get(1), b:value():get(1) })
    expect.error("/_1/_0 is not in the trainer's collection", function() first:state(b) end)
  end)

  it("resumes a thawed parameter from the state that it had", function()
    local p, trainer = parameter { 1 }, dgl.trainer.momentum(model, { learning_rate = 0.1 })
    update(trainer, p, 1)
    p:set_updated(false)
    update(trainer)
    p:set_updated(true)
    update(trainer)
    expect.close({ 0.81 }, p:value())
  end)

  it("keeps the gradients through a restart", function()
    local p, trainer = parameter { 1 }, dgl.trainer.adam(model)
    loss_with(p, 2):backward()
    trainer:restart()
    assert.same({ 2 }, p:gradient():flat())
  end)

  it("completes its last update though it is collected first", function()
    local p = parameter { 1 }
    loss_with(p, 1):backward()
    dgl.trainer.adam(model, { learning_rate = 0.1 }):update()
    collectgarbage()
    expect.close({ 0.9 }, p:value())
  end)

  it("changes nothing when the norm is not finite", function()
    local p, q, trainer = parameter { 1 }, parameter { 1 }, dgl.trainer.adam(model, { learning_rate = 0.1 })
    for text, bad in pairs { nan = 0 / 0, inf = math.huge } do
      loss_with(p, 1, q, bad):backward()
      expect.error("trainer:update: the gradient's norm is " .. text, function() trainer:update() end)
      assert.same({ 1, 1, 0 }, { p:value():get(1), p:gradient():get(1), trainer:state(p).m:get(1) })
      model:zero_gradients()
    end
    update(trainer, p, 1)
    expect.close({ 0.9 }, p:value())
  end)

  it("clips a gradient whose square is past float32", function()
    local p = parameter { 0, 0 }
    update(dgl.trainer.sgd(model), p, { 3e30, 4e30 })
    expect.close({ -0.3, -0.4 }, p:value())
  end)

  it("refuses, as eg, what is no distribution, and keeps a probability of 0", function()
    local p, E, trainer = parameter { 0, 2 }, model:lookup(2, 2, { init = { 1, -2, 0, 0 } }), dgl.trainer.eg(model)
    loss_with(E[1], 1):backward()
    expect.error("eg needs probabilities, but /_1 holds -2", function() trainer:update() end)
    model:zero_gradients()
    loss_with(E[2], 1):backward()
    expect.error("/_1 has a column of zeros", function() trainer:update() end)
    assert.same({ 0, 2 }, p:value():flat())
    model:zero_gradients()
    update(trainer, p, { -1, 1 })
    assert.same({ 0, 1 }, p:value():flat())
  end)

  it("reports the clipped and all updates since the last report", function()
    local p, trainer = parameter { 0 }, dgl.trainer.sgd(model)
    for _, gradient in ipairs { 6, 5, -7 } do
      update(trainer, p, gradient)
    end
    assert.equal("[lr=0.1 clips=2 updates=3]", trainer:status())
    assert.equal("[lr=0.1 clips=0 updates=0]", trainer:status())
    assert.equal("sgd trainer of /", tostring(trainer))
  end)

  it("has state in the shape of the whole parameter, zero at first", function()
    local E = model:lookup(3, 2)
    assert.same({}, dgl.trainer.sgd(model):state(E))
    local state = dgl.trainer.amsgrad(model):state(E)
    for _, name in ipairs { "m", "v", "v_max" } do
      assert.same({ { 0, 0, 0 }, { 0, 0, 0 } }, state[name]:totable())
    end
  end)

  it("has fields that read back as they were set", function()
    local trainer = dgl.trainer.adam(model)
    assert.same({ 0.001, 5, true }, { trainer.learning_rate, trainer.clip, trainer.sparse })
    trainer.learning_rate, trainer.clip, trainer.sparse = 1 / 3, false, false
    assert.same({ 1 / 3, false, false }, { trainer.learning_rate, trainer.clip, trainer.sparse })
    assert.is_nil(trainer.other)
  end)

  it("lets a rate that is set on a cycle override one update", function()
    local p = parameter { 0 }
    local trainer = dgl.trainer.cyclical_sgd(model, { learning_rate = 0.1, learning_rate_max = 0.5, step_size = 2 })
    trainer.learning_rate = 2
    update(trainer, p, 1)
    expect.close({ -2, 0.3 }, { p:value():get(1), trainer.learning_rate })
  end)

  it("refuses wrong fields, and keeps the old ones", function()
    local trainer = dgl.trainer.sgd(model)
    for _, rate in ipairs { -1, 0 / 0, 1e39, "0.1" } do
      expect.error("learning_rate must be", function() trainer.learning_rate = rate end)
      expect.error("trainer:restart: learning_rate must be", function() trainer:restart(rate) end)
    end
    expect.error("clip must be a norm above 0, or false, got true", function() trainer.clip = true end)
    expect.error("clip must be a norm above 0, or false, got 0", function() trainer.clip = 0 end)
    expect.error("sparse must be true or false, got nil", function() trainer.sparse = nil end)
    expect.error('cannot set "lr"; the fields are learning_rate', function() trainer.lr = 1 end)
    assert.same({ 0.1, 5, true }, { trainer.learning_rate, trainer.clip, trainer.sparse })
  end)

  it("refuses wrong options", function()
    local trainer = dgl.trainer
    expect.error("trainer.sgd: expected a model, got a table", function() trainer.sgd {} end)
    expect.error('unknown option "lr"; did you mean "learning_rate"?', function() trainer.adam(model, { lr = 1 }) end)
    expect.error('did you mean "beta_2"?', function() trainer.adam(model, { beta2 = 0.9 }) end)
    expect.error('unknown option "momentum"', function() trainer.sgd(model, { momentum = 0.9 }) end)
    expect.error("beta_1 must be at least 0 and below 1, got 1", function() trainer.adam(model, { beta_1 = 1 }) end)
    expect.error("epsilon must be a finite float32 above 0", function() trainer.adagrad(model, { epsilon = 1e-50 }) end)
    expect.error("step_size must be", function() trainer.cyclical_sgd(model, { step_size = 0 }) end)
    expect.error("gamma has no effect without learning_rate_max", function() trainer.eg(model, { gamma = 0.5 }) end)
  end)

  it("is an error to use once collected", function()
    local dead = expect.collected(function() return dgl.trainer.adam(model) end)
    for _, name in ipairs { "update", "restart", "state", "status" } do
      expect.error(name .. ": got a trainer that has been collected", function() dead[name](dead) end)
    end
    expect.error("has been collected", function() dead.clip = dead.clip end)
  end)
end)
