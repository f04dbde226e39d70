-- What each script that is built on dgl.flags.training does before it predicts.

---@param options table<string, any> the script's flags
---@param model dgl.Model
---@param fit fun() trains the model, unless --load names a saved one
---@param score fun(path: string): string words the result on the file of --test
return function(options, model, fit, score)
  if options.load then
    model:load(options.load)
  else
    fit()
  end
  if options.test then print("test " .. score(options.test)) end
end
