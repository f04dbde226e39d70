local KEPT = 500 -- bytes at each end

---A cause for a message. What it quotes from a file may be of any length, and may hold a terminal's control codes.
---@param cause string
---@return string
return function(cause)
  if #cause > 3 * KEPT then
    local head, tail = cause:sub(1, KEPT), cause:sub(-KEPT)
    cause = head:gsub("[\xC0-\xFF][\x80-\xBF]*$", "") .. "..." .. tail:gsub("^[\x80-\xBF]*", "")
  end
  return (cause:gsub("[\0-\8\10-\31\127]", "?"))
end
