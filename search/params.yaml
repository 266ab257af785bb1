scale: search
