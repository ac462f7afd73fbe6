-- For wrk. Its arguments are an event, the number of sessions to cycle through (0: a new one each
-- time), and optionally a file for the receipts. In the event, @SESSION stands for the session's id,
-- @CALL for a new id, and @CUSTOMER for one of 100,000.
local event, sessions, receipts
local sent, run = 0, os.time()

function init(args)
  event, sessions = args[1], tonumber(args[2])
  math.randomseed(run)
  if args[3] then
    receipts = assert(io.open(args[3], "w"))
    receipts:setvbuf("line")
  else
    response = nil -- so that wrk does not keep the bodies
  end
end

function request()
  sent = sent + 1
  local call = run .. "-" .. sent
  local session = sessions == 0 and call or sent % sessions
  local words = { SESSION = session, CALL = call, CUSTOMER = math.random(100000) }
  return wrk.format("POST", nil, nil, (event:gsub("@(%u+)", words)))
end

function response(_, _, body)
  receipts:write(body:match('"hash":"(%x+)"') or "none", "\n")
end
