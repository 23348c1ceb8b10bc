-- cclm's language server in Neovim 0.11 or later. Copy this into init.lua.
vim.filetype.add({ extension = { cclm = "cclm" } })
vim.lsp.config("cclm", { cmd = { "cclm", "lsp" }, filetypes = { "cclm" } })
vim.lsp.enable("cclm")
