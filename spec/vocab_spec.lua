local dgl = require "dgl"
local expect = require "spec.support.expect"

describe("a vocabulary", function()
  local vocab
  before_each(function()
    vocab = dgl.vocab()
    vocab:id "a"
    vocab:id "b"
  end)

  it("numbers words from 1 in the order first seen", function()
    assert.same({ 2, 3, 1, 3 }, { vocab:id "b", vocab:id "c", vocab:id "a", vocab:id "c" })
    assert.same({ "a", "c", 3 }, { vocab:word(1), vocab:word(3.0), #vocab })
  end)

  it(
    "takes the names of its own methods, digits and the empty string as words",
    function() assert.same({ 3, 4, 5, 6 }, { vocab:id "id", vocab:id "freeze", vocab:id "1", vocab:id "" }) end
  )

  it("gives new words the unknown word's id once frozen", function()
    assert.equal(vocab, vocab:freeze { unknown = "<unk>" })
    assert.same({ 3, 3, 1, 3 }, { vocab:id "new", vocab:id "<unk>", vocab:id "a", #vocab })
  end)

  it("can take a word that it has as the unknown one", function()
    vocab:freeze { unknown = "a" }
    assert.same({ 1, 2 }, { vocab:id "new", #vocab })
  end)

  it("refuses new words, at the script's line, if frozen with no unknown word", function()
    vocab:freeze()
    expect.error('vocab:id: "new" is not in the frozen vocabulary', function() vocab:id "new" end)
    assert.equal(2, #vocab)
  end)

  it("does not grow when frozen again", function()
    vocab:freeze()
    assert.error_matches(function() vocab:freeze { unknown = "<unk>" } end, "already frozen")
    assert.equal(2, #vocab)
  end)

  it("refuses ids that it has not given", function()
    for _, id in ipairs { 0, 3, -1, 1.5 } do
      assert.error_matches(function() vocab:word(id) end, "expected an id from 1 to 2, got " .. id, 1, true)
    end
    assert.error_matches(function() vocab:word "1" end, "got string")
  end)

  it("refuses words that are not strings, and wrong options", function()
    assert.error_matches(function() vocab:id(1) end, "must be a string, got number")
    assert.error_matches(function() vocab:id() end, "must be a string, got nil")
    assert.error_matches(function() vocab:freeze { unknwon = "a" } end, "unknwon.*unknown")
    assert.error_matches(function() vocab:freeze { unknown = 1 } end, "unknown must be a string")
    assert.error_matches(function() dgl.vocab { "a" } end, "takes no arguments")
  end)
end)
