-- A convolutional classifier of grey pictures, written for one picture at a time.
local dgl = require "dgl"

local convnet = {}

---3 × 3 filters, then pooling, which halves the picture's sides.
local function convolution(model, channels, count)
  local filters, bias = model:parameter { 3, 3, channels, count }, model:parameter(count, { init = 0 })
  return function(x) return x:conv2d(filters, bias, { 1, 1 }, false):maxpooling2d({ 2, 2 }, { 2, 2 }):relu() end
end

---@param sizes { rows: integer, columns: integer, classes: integer }
---@param options { filters: integer, hidden: integer, dropout: number }
function convnet.new(model, sizes, options)
  local first, second = convolution(model, 1, options.filters), convolution(model, options.filters, 2 * options.filters)
  local features = (sizes.rows // 4) * (sizes.columns // 4) * 2 * options.filters
  local classify =
    dgl.nn.mlp(model, { input = features, hidden = options.hidden, output = sizes.classes, dropout = options.dropout })

  -- As in MNIST, pixels go from 0 to 255 and labels count from 0.
  local function scores(image) return classify(second(first(dgl.input(image) / 255)):reshape(features)) end
  local function loss(example) return scores(example.image):pickneglogsoftmax(example.label + 1) end
  local function predict(image) return scores(image):value():argmax() - 1 end

  return { loss = loss, predict = predict }
end

return convnet
