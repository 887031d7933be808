return {retry = {disabled = ((obj.status or {}).failed or 0) == 0}}
