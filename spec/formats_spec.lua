-- What is particular to JSON, CoNLL-U, pairs, vectors and vocabulary files. data_spec.lua has what all readers share.
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local in_comma_locale = require "spec.support.locale"
local utils = require "pl.utils"

local folder
setup(function() folder = files.temporary_folder() end)
teardown(function() folder:remove() end)

local function read(reader, text, options) return dgl.data[reader](folder:write("file", text), options) end

local function refuses(reader, text, line, cause)
  expect.error(("data.%s: %s/file:%d: %s"):format(reader, folder.path, line, cause), function() read(reader, text) end)
end

describe("JSON", function()
  it("is read however the file was saved", function()
    local want = { a = { 1, 2.5, false, "é\n" }, b = { c = true } }
    assert.same(want, read("json", '{"a": [1, 2.5, null, "\\u00e9\\n"], "b": {"c": true}}'))
    assert.same(want, read("json", '\u{FEFF}{"a": [1, 2.5, null, "é\\n"],\r\n\r\n"b": {"c": true}}\r\n'))
  end)

  it("names the line at fault", function()
    refuses("json", '{\n\n"a": 1,\n"a": 2\n}', 4, "duplicate object key")
    refuses("json", "[1,\n2", 2, "']' expected")
    refuses("json", "", 1, "'[' or '{' expected")
  end)
end)

describe("CoNLL-U", function()
  local function line(id, form, head) return ("%s\t%s\t_\t_\t_\t_\t%s\t_\t_\t_\n"):format(id, form, head or "_") end

  it("keeps comments, multiword tokens and empty nodes through reading and writing", function()
    local first = "# sent_id = 1\n" .. line("0.1", "e") .. line("1-2", "del") .. line(1, "de", 2) .. line(2, "el", 0)
    local text = first
      .. line("2.1", "x")
      .. line("3-4", "ab")
      .. line(3, "10 000", 2)
      .. line(4, "#")
      .. "\n"
      .. line(1, "_")
      .. "\n"
    local sentences = read("conllu", text)
    assert.same({ 2, 4, 2, 2 }, { #sentences, #sentences[1], #sentences[1].multiwords, #sentences[1].empty_nodes })
    assert.same({ 3, "10 000", 2 }, { sentences[1][3].id, sentences[1][3].form, sentences[1][3].head })
    dgl.data.write_conllu(folder.path .. "/out", sentences)
    assert.equal(text, utils.readfile(folder.path .. "/out"))
  end)

  it("names the line of a fault", function()
    refuses("conllu", line(1, "a") .. line(1, "b"), 2, 'expected word 2, got the id "1"')
    refuses("conllu", line(1, "a", 3) .. line(2, "b", 0), 1, "refers to word 3, but the sentence has 2")
    refuses("conllu", line(1, "a", "x"), 1, 'the head "x" is not a number')
    refuses("conllu", line(1, "a") .. "2\tb\t_\n", 2, "expected 10 columns with tabs between, got 3")
    refuses("conllu", line(1, "a") .. "\n# cut here\n", 3, "the file ends before the first word")
  end)

  it("writes a script's own sentences, and nothing if a column would break the format", function()
    local path = folder.path .. "/own"
    dgl.data.write_conllu(path, { { { form = "a", head = 0.0 } } })
    expect.error(
      "the form of word 1 of sentence 1",
      function() dgl.data.write_conllu(path, { { { form = "a\tb" } } }) end
    )
    assert.equal(line(1, "a", 0) .. "\n", utils.readfile(path))
  end)
end)

describe("pairs", function()
  it("can name their columns, and all have the same number", function()
    assert.same({ { from = "a", to = "b c" } }, read("pairs", "a\tb c\n", { columns = { "from", "to" } }))
    refuses("pairs", "a\tb\tc\nd\t\tf\n", 2, "expected 3 columns with tabs between, got 2")
    refuses("pairs", "a b\n", 1, "expected 2 columns")
  end)
end)

describe("vectors", function()
  local function plain(text)
    local all = {}
    for _, item in ipairs(read("vectors", text)) do
      all[#all + 1] = { item.word, table.unpack(item.vector:flat()) }
    end
    return all
  end

  local function binary(ending)
    return "2 2\na " .. string.pack("<ff", 0.5, -2) .. ending .. "né " .. string.pack("<ff", 1, 3) .. ending
  end

  it("are the same in every format", function()
    for _, text in ipairs { "a 0.5 -2\nné 1 3\n", "2 2\na 5e-1 -2 \nné 1.0 3 \n", binary "", binary "\n" } do
      assert.same({ { "a", 0.5, -2 }, { "né", 1, 3 } }, plain(text))
    end
    assert.same({ { ("a"):rep(500), 2 } }, plain("1 1\n" .. ("a"):rep(500) .. " " .. string.pack("<f", 2)))
    assert.same({ { "a", 1 }, { ". . .", 2 } }, plain "a 1\n. . . 2\n")
  end)

  it("have the nearest float32 to each number", function()
    math.randomseed(1)
    for _ = 1, 300 do
      local format, power = table.unpack(math.random(2) == 1 and { "f", 6 } or { "e", 30 })
      local text = ("%." .. math.random(0, 20) .. format):format(
        (math.random() - 0.5) * 10 ^ math.random(-power, power)
      )
      assert.equal(string.unpack("f", string.pack("f", tonumber(text))), plain("w " .. text)[1][2])
    end
  end)

  it("are an error if cut short or malformed", function()
    refuses("vectors", "3 1\na 1\nb 2\n", 3, "the header promises 3 vectors, but there are 2")
    refuses("vectors", "a 1 2\nb 1\n", 2, "expected a word and 2 numbers, got 1")
    refuses("vectors", "a 1 2\nb 1 2 3\n", 2, "expected a word and 2 numbers, got 3")
    refuses("vectors", "1 2\na 0,5 2\n", 2, '"0,5" is not a finite number')
    refuses("vectors", "a 1e39\n", 1, '"1e39" is not a finite number')
    refuses("vectors", "1 99999999999\n", 1, "a vector must have from 1 to 1000000 numbers")
    for length = 3, #binary "" - 1 do
      assert.has_error(function() read("vectors", binary(""):sub(1, length)) end)
    end
  end)

  it("are read the same in a locale with a decimal comma #process", function()
    local code = "print(require('dgl').data.vectors(%q)[1].vector:sum_elems():scalar() == 0.75)"
    assert.equal("true\n", in_comma_locale(code:format(folder:write("v", "a 0.5 2.5e-1\n"))))
  end)

  it("fill a lookup and report coverage, or change nothing", function()
    local vocab, E = dgl.vocab(), dgl.model():lookup(3, 1, { init = 9 })
    vocab:add { "a", "The", "zebra" }
    expect.error("is not a finite", function() dgl.data.fill_lookup(E, vocab, folder:write("v", "a 1\nb x\n")) end)
    expect.error(
      "the vectors have 2 numbers",
      function() dgl.data.fill_lookup(E, vocab, folder:write("v", "a 1 2\n")) end
    )
    assert.same({ 9, 9, 9 }, E:value():flat())
    local report = dgl.data.fill_lookup(E, vocab, folder:write("v", "the 2\na 1\na 5\n"), { lowercase = true })
    assert.same({ 2, 3, { "zebra" } }, { report.found, report.total, report.missing })
    assert.same({ 1, 2, 9 }, E:value():flat())
    vocab:add "yak"
    expect.error("has 4 words, but /_0 has 3 entries", function() dgl.data.fill_lookup(E, vocab, "unread") end)
  end)
end)

describe("a vocabulary", function()
  local function counted(vocab)
    local all = {}
    for id = 1, #vocab do
      all[id] = vocab:word(id) .. "=" .. vocab:count(vocab:word(id))
    end
    return table.concat(all, ",")
  end

  it("counts, cuts off, saves and loads", function()
    local vocab, path = dgl.vocab(), folder.path .. "/vocab"
    vocab:add { "rare", "b", "New York", "b", "7", "7" }
    vocab:add("New York", 4)
    assert.equal("New York=5,b=2,7=2", counted(vocab:cut { min_count = 2 }))
    assert.equal("New York=5", counted(vocab:cut { size = 1 }))
    vocab:save(path)
    assert.equal("rare=1,b=2,New York=5,7=2", counted(dgl.data.vocab(path)))
    vocab:add "a\tb"
    expect.error("would not read back", function() vocab:save(path) end)
    assert.equal(4, #dgl.data.vocab(path))
  end)

  it("loads CNTK's layout and lists of labels", function()
    assert.equal("the=50,a=7", counted(read("vocab", "     0\t     50\tthe\t0\r\n     1\t     7\ta\t1")))
    assert.equal("O=0,B-PER=0", counted(read("vocab", "O \n\nB-PER\n")))
    refuses("vocab", "a\nb\na\n", 3, '"a" is also on line 1')
    refuses("vocab", "1\t5\ta\t1\n3\t5\tb\t1\n", 2, "expected the id 2")
  end)
end)
