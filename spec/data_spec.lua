local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local process = require "spec.support.process"
local tablex = require "pl.tablex"
local utils = require "pl.utils"

describe("dgl.data", function()
  local folder
  setup(function() folder = files.temporary_folder() end)
  teardown(function() folder:remove() end)

  local function read(reader, text) return dgl.data[reader](folder:write("corpus", text)) end

  local function refuses(reader, text, line, cause)
    local message = ("data.%s: %s/corpus:%d: %s"):format(reader, folder.path, line, cause)
    assert.error_matches(function() read(reader, text) end, message, 1, true)
  end

  local function leaf(label, word) return { label = label, word = word } end

  local samples = {
    sentences = { text = "a b\nné 1\u{A0}000\n", items = { { "a", "b" }, { "né", "1\u{A0}000" } } },
    tagged = {
      text = "a|X ||Y\na|b|Z 1\u{A0}000|N\n",
      items = {
        { words = { "a", "|" }, tags = { "X", "Y" } },
        { words = { "a|b", "1\u{A0}000" }, tags = { "Z", "N" } },
      },
    },
    pairs = {
      text = "ab c\tné\n1\u{A0}000\tx\n",
      items = { { "ab c", "né" }, { "1\u{A0}000", "x" } },
      spaced = function(text) return text:gsub("[ \t]", "%0 %0") end,
    },
    vectors = {
      text = "2 2\nné 0.5 -1e-2\n1\u{A0}000 3 +4.\n",
      items = { { "né", 0.5, dgl.tensor(-0.01, 1):get(1) }, { "1\u{A0}000", 3, 4 } },
      plain = function(item) return { item.word, table.unpack(item.vector:flat()) } end,
    },
    conllu = {
      text = "# one\n1\tné\t_\tX\t_\t_\t0\troot\t_\t_\n",
      items = { { "né", 0, "root", "_", 1 } },
      plain = function(s) return { s[1].form, s[1].head, s[1].deprel, s[1].misc, #s.comments } end,
    },
    trees = {
      text = "(3 (2 a) (4 1\u{A0}000))\n(NN b)\n",
      items = { { label = "3", children = { leaf("2", "a"), leaf("4", "1\u{A0}000") } }, leaf("NN", "b") },
    },
  }

  local ways_to_save = {
    ["nothing unusual"] = function(text) return text end,
    ["CRLF"] = function(text) return text:gsub("\n", "\r\n") end,
    ["a byte-order mark"] = function(text) return "\u{FEFF}" .. text end,
    ["the marks of joined files"] = function(text) return text:gsub("\n", "\n\u{FEFF}") end,
    ["tabs and repeated spaces"] = function(text) return text:gsub(" ", " \t ") end,
    ["leading and trailing spaces"] = function(text) return text:gsub("[^\n]+", " %0 ") end,
    ["blank lines"] = function(text) return "\n" .. text:gsub("\n", "\n \t\n\r\n") end,
    ["no final newline"] = function(text) return text:sub(1, -2) end,
  }

  for reader, sample in pairs(samples) do
    describe(reader, function()
      local function plain(items) return sample.plain and tablex.imap(sample.plain, items) or items end

      for way, save in pairs(ways_to_save) do
        save = way == "tabs and repeated spaces" and sample.spaced or save
        it(
          "reads a file with " .. way,
          function() assert.same(sample.items, plain(read(reader, save(sample.text)))) end
        )
      end

      it("splits at no other white space than its own", function()
        for _, blank in ipairs { "\u{85}", "\u{2028}", "\u{2003}", "\u{3000}", "\v", "\f" } do
          local function with_blank(value)
            if type(value) == "table" then return tablex.map(with_blank, value) end
            return type(value) == "string" and value:gsub("\u{A0}", blank):gsub("né", "n" .. blank .. "e") or value
          end
          assert.same(with_blank(sample.items), plain(read(reader, with_blank(sample.text))))
        end
      end)

      it("carries nothing from one record, or one file, to the next", function()
        local first = read(reader, sample.text)
        local text = reader == "vectors" and sample.text:match "\n(.*)" or sample.text
        local twice, count = plain(read(reader, text .. "\n" .. text)), #sample.items
        assert.same({ sample.items, sample.items }, { tablex.sub(twice, 1, count), tablex.sub(twice, count + 1) })
        assert.same(sample.items, plain(first))
      end)

      it("streams, and reads gzip unless it is cut short #process", function()
        local path, items = folder:write("packed", sample.text), {}
        assert.equal(0, process.run({ "gzip", "-f", path }).status)
        for item in dgl.data.stream[reader](path .. ".gz") do
          items[#items + 1] = item
        end
        assert.same(sample.items, plain(items))
        local packed = utils.readfile(path .. ".gz", true)
        expect.error("the gzip data is damaged or cut short", function() read(reader, packed:sub(1, -6)) end)
      end)

      it("finds nothing in an empty file", function() assert.same({}, read(reader, "")) end)

      it("refuses what is not UTF-8 text", function()
        refuses(reader, "\xFF\xFEa\0\n\0", 1, "the text is UTF-16")
        refuses(reader, "\xFE\xFF\0a\0\n", 1, "the text is UTF-16")
        refuses(reader, "a\0\n\0", 1, "a NUL byte")
        refuses(
          reader,
          sample.text .. "n\xE9\n",
          reader == "vectors" and 4 or 3,
          "byte 2 of the line is not valid UTF-8"
        )
        refuses(reader, sample.text:gsub("\n", "\r"), 1, "a carriage return inside the line")
      end)
    end)
  end

  it("says, at the script's line, why a file cannot be read", function()
    local missing = folder.path .. "/missing"
    expect.error("data.tagged: " .. missing .. ": No such file", function() dgl.data.tagged(missing) end)
    assert.error_matches(function() dgl.data.sentences(folder.path) end, "Is a directory")
    assert.error_matches(function() dgl.data.trees() end, "the path must be a string, got nil")
  end)

  it("refuses a tagged token that lacks its word or its tag", function()
    for _, token in ipairs { "b", "b|", "|X", "|" } do
      refuses("tagged", "\na|X " .. token, 2, ('token 2, "%s", is not word|tag'):format(token))
    end
  end)

  describe("trees", function()
    it(
      "may be laid out over lines in any way",
      function() assert.same(samples.trees.items, read("trees", "(\n3\n  (2\na)(4 1\u{A0}000 )\n) ( NN b)")) end
    )

    it("may be wrapped in bare brackets", function() assert.same({ leaf("S", "a") }, read("trees", "( (S a) )")) end)

    it("may be deeper than any stack", function()
      local tree, depth = read("trees", ("(X "):rep(250000) .. "a" .. (")"):rep(250000))[1], 1
      while tree.children do
        tree, depth = tree.children[1], depth + 1
      end
      assert.same({ 250000, "a" }, { depth, tree.word })
    end)

    it("must be well formed", function()
      refuses("trees", "(1 a)\n(1 (2 a)\n(1 b)\n", 2, 'the tree that starts here lacks a ")"')
      refuses("trees", "(1 a))", 1, '")" has no matching "("')
      refuses("trees", "(1 a)b", 1, '"b" is outside any tree')
      refuses("trees", "(1 a b)", 1, 'unexpected "b"')
      refuses("trees", "(1 (2 a) b)", 1, 'unexpected "b"')
      refuses("trees", "(1 a\n(2 b))", 2, '"(" follows the word "a"; expected ")", in the tree from line 1')
      refuses("trees", "(1)", 1, 'the node "1" has no word or children')
      refuses("trees", "()", 1, "a node has no label")
      refuses("trees", "((1 a) (1 b))", 1, "a node has no label")
    end)
  end)
end)
