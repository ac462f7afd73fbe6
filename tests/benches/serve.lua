-- For wrk. Its arguments are an event in which SESSION stands for the session's id, the number of
-- sessions to cycle through (0: a new one each time), and optionally a file for the receipts.
local before, after, sessions, receipts
local sent, run = 0, os.time()

function init(args)
  before, after = args[1]:match("(.*)SESSION(.*)")
  sessions = tonumber(args[2])
  if args[3] then
    receipts = assert(io.open(args[3], "w"))
    receipts:setvbuf("line")
  else
    response = nil -- so that wrk does not keep the bodies
  end
end

function request()
  sent = sent + 1
  local session = sessions == 0 and run .. "-" .. sent or sent % sessions
  return wrk.format("POST", nil, nil, before .. session .. after)
end

function response(_, _, body)
  receipts:write(body:match('"hash":"(%x+)"') or "none", "\n")
end
